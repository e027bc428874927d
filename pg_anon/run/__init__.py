"""What the verbs share: choosing a policy, preparing a release, and running the engine."""
