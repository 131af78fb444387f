version: "2"
run:
  build-tags: [real, bench]
linters:
  default: standard
  enable: [depguard, errorlint, misspell, modernize, revive, sloglint]
  settings:
    depguard:
      rules:
        binary:
          files: ["**/internal/**", "**/cmd/**", "!$test", "!**/*test/**"]
          deny:
            - {pkg: testing, desc: test helpers stay out of the binary}
            - {pkg: github.com/stretchr/testify, desc: test helpers stay out of the binary}
            - {pkg: github.com/agent99/agent99/test, desc: test helpers stay out of the binary}
        engine:
          files: ["!**/internal/lifecycle/**"]
          deny:
            - {pkg: github.com/dbos-inc, desc: only the lifecycle knows the workflow engine}
        simulator:
          files: ["**/internal/**", "!$test", "!**/internal/{sim,eval,demo,cli}/**"]
          deny:
            - {pkg: github.com/agent99/agent99/internal/sim, desc: only the simulator knows its fault}
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
