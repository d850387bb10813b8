module github.com/pilfer/pilfer/runtime/errgroup/differential

go 1.26.0

replace github.com/pilfer/pilfer => ../../..

require (
	github.com/pilfer/pilfer v0.0.0
	github.com/stretchr/testify v1.12.1
	golang.org/x/sync v0.25.0
)

require (
	go.uber.org/atomic v1.12.0 // indirect
	go.yaml.in/yaml/v3 v3.0.5 // indirect
	golang.org/x/sys v0.50.0 // indirect
)
