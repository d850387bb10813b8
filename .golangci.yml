version: "2"
linters:
  default: standard
  enable: [errorlint, misspell, revive, unconvert, usestdlibvars]
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
