PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-lowest lint docs bench bench-coverage

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable ".[plot,dev]"
	touch $@

demo: $(VENV)/installed
	$(BIN)/cvboot cv sample_data/auto.csv "mpg ~ horsepower" --degree 1-10
	$(BIN)/cvboot loocv sample_data/auto.csv "mpg ~ horsepower" "mpg ~ log(horsepower) + weight"
	$(BIN)/cvboot lfo sample_data/nile.csv "volume ~ 1" --time year --horizon 3
	$(BIN)/cvboot bootstrap sample_data/portfolio.csv \
		--stat "alpha = (var(Y) - cov(X, Y)) / (var(X) + var(Y) - 2*cov(X, Y))"

test: $(VENV)/installed
	$(BIN)/python -m pytest --quiet --numprocesses auto

lint: $(VENV)/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-lowest:
	$(PYTHON) -m venv .venv-lowest
	.venv-lowest/bin/python -m pip install --quiet uv
	.venv-lowest/bin/uv pip install --quiet --python .venv-lowest --resolution lowest-direct \
		--editable ".[plot,dev]"
	.venv-lowest/bin/python -m pytest --quiet --numprocesses auto

docs: $(VENV)/installed
	$(BIN)/python docs/refresh.py

bench: $(VENV)/installed
	$(BIN)/python benchmarks/against_peers.py
	$(BIN)/python benchmarks/overheads.py
	$(BIN)/python benchmarks/features.py
	$(BIN)/python benchmarks/wide.py

bench-coverage: $(VENV)/installed
	$(BIN)/python benchmarks/interval_coverage.py
