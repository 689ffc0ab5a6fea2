# Short names for `python make.py TASK`. Pass options as ARGS="...".
PYTHON ?= python3
TASKS := bench gate simulate speed test test-encoders test-lowest wheels

.PHONY: $(TASKS) lint-js

$(TASKS):
	@$(PYTHON) make.py $@ $(ARGS)

lint-js:
	@npm install --silent --no-package-lock --no-audit --no-fund
	@npx eslint src
