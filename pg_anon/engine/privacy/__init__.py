"""What a class must satisfy, in the form that the methods use."""
