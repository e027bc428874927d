# Each target makes its own virtual environment, and needs only Python 3.11 or later.
PYTHON ?= python3

.PHONY: demo test lint
.PRECIOUS: .venv-%/installed

demo: .venv-demo/installed
	.venv-demo/bin/pg-anon demo $(ARGS)

test: .venv-test/installed
	.venv-test/bin/pytest -n auto $(ARGS)

lint: .venv-lint/installed
	.venv-lint/bin/ruff check .
	.venv-lint/bin/ruff format --check .
	.venv-lint/bin/mypy
	.venv-lint/bin/lint-imports

.venv-%/installed: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --editable ".[$*]"
	touch $@
