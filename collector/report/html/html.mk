# The HTML report's page, and its checks. Their tools, and those of its tests,
# come from npm, into the build folder.

PAGE := collector/report/html/page
WEB_LINT := scripts/web-lint
WEB_MODULES := $(abspath $(BUILD))/web-lint/node_modules

$(BUILD)/obj/collector/report/html/html.o: $(wildcard $(PAGE)/*.html $(PAGE)/*.css $(PAGE)/*.js)

$(BUILD)/web-lint/installed: $(WEB_LINT)/package.json $(WEB_LINT)/package-lock.json
$(BUILD)/browser/installed: tests/browser/package.json tests/browser/package-lock.json
$(BUILD)/web-lint/installed $(BUILD)/browser/installed:
	@mkdir -p $(@D) && cp $^ $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	@touch $@

lint-web: $(BUILD)/web-lint/installed $(BUILD)/browser/installed
	$(WEB_MODULES)/.bin/tsc --project $(PAGE)/jsconfig.json
	$(WEB_MODULES)/.bin/tsc --project tests/browser/jsconfig.json --typeRoots $(WEB_MODULES)/@types \
		--baseUrl $(BUILD)/browser/node_modules
	NODE_PATH=$(WEB_MODULES) $(WEB_MODULES)/.bin/eslint --config $(WEB_LINT)/eslint.config.js \
		--max-warnings 0 $(PAGE) tests/browser
	$(WEB_MODULES)/.bin/stylelint --config $(WEB_LINT)/stylelint.json \
		--config-basedir $(WEB_MODULES)/.. $(PAGE)/*.css
	$(WEB_MODULES)/.bin/html-validate --config $(WEB_LINT)/html-validate.json $(PAGE)/*.html

.PHONY: lint-web
