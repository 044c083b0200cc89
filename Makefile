# "work" is every package of every module in go.work.
MODULES = $(shell go list -m -f '{{.Dir}}')
# Code that the tests of several packages share. A pattern does not look under testdata.
RIGS = ./testdata/gentest ./testdata/model
# The race detector needs cgo, which Go turns off where it finds no C compiler, and a 64-bit target.
RACE = $(if $(and $(filter 1,$(shell go env CGO_ENABLED)),$(filter amd64 arm64,$(shell go env GOARCH))),-race)
VERSION ?= $(shell git describe --tags --always --dirty --match 'v*' 2>/dev/null || echo devel)
DIST ?= dist
PLATFORMS ?= linux/amd64 linux/arm64 linux/386 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64

.PHONY: demo test generate lint soak bench cross dist test-install

# Generates the example's wrappers, then drives it through an outage.
demo:
	go generate ./examples/licensing/...
	go run ./examples/licensing

# Go's test cache does not see the pages and sources that a test reads outside its own module.
test:
	go test $(RACE) -timeout 30m -count 1 work

generate:
	go generate work

# Needs golangci-lint; .ci/run installs the version that the project is checked with.
lint:
	go vet -tags soak,install work $(RIGS)
	golangci-lint run $(RIGS)
	set -e; for module in $(MODULES); do (cd "$$module" && golangci-lint run --build-tags soak,install ./...); done

# The soaks of a million keys take too long under the race detector; "make test" runs small ones with it.
soak:
	go test $(RACE) -tags soak -run '^TestSoak$$' -timeout 30m -count 1 -v ./tests/soak
	go test -tags soak -run '^TestSoak.' -timeout 30m -count 1 -v ./tests/soak

bench:
	go run ./benchmarks/ratios

# Checks that the tool, the runtime and the adapters compile for other systems.
cross:
	set -e; for platform in linux/386 linux/arm64 darwin/arm64 windows/amd64; do \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} go build ./cmd/... github.com/resilgen/resilgen/runtime/...; \
	done

# One archive of the tool for each platform, and one of the source, which holds the runtime.
dist:
	mkdir -p "$(DIST)"
	set -e; for platform in $(PLATFORMS); do \
		name=resilgen_$(VERSION)_$${platform%/*}_$${platform#*/}; \
		CGO_ENABLED=0 GOOS=$${platform%/*} GOARCH=$${platform#*/} \
			go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)' -o "$(DIST)/$$name/" ./cmd/resilgen; \
		cp -R LICENSE README.md docs "$(DIST)/$$name/"; \
		tar -C "$(DIST)" -czf "$(DIST)/$$name.tar.gz" "$$name"; \
		rm -r "$(DIST)/$$name"; \
	done
	git archive --prefix resilgen/ -o "$(DIST)/resilgen_$(VERSION)_source.tar.gz" HEAD

# Installs the tool in each documented way, outside the checkout, and runs the README's example.
test-install:
	go test -tags install -timeout 30m -count 1 ./tests/install
