# One set of build flags everywhere: each new set recompiles the AWS SDK.
export CGO_ENABLED := 0
export PATH := $(CURDIR)/.tools/bin:$(PATH)

CONDA := $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
TOOLS := .tools/.installed

BINARY := bin/windlass-$(shell go env GOOS)-$(shell go env GOARCH)

.PHONY: build generate tools sandbox

build:
	go build -ldflags='-s -w' -o $(BINARY) ./modules
	@for page in library/*.yml; do ln -sf ../$(BINARY) "$${page%.yml}"; done

# Writes each module's page, launcher and action plugin from its declaration.
generate:
	go build -ldflags='-s -w' -o $(BINARY) ./modules
	$(BINARY) generate .
	@$(MAKE) --no-print-directory build

tools: $(TOOLS)

$(TOOLS): environment.yml
	$(if $(CONDA),,$(error The test tools come from conda-forge: put micromamba, mamba or conda on PATH))
	rm -rf .tools
	$(CONDA) env create --yes --quiet --prefix $(CURDIR)/.tools --file environment.yml
	touch $@

sandbox: $(TOOLS)
	go build -ldflags='-s -w' -o bin/sandbox ./sandbox
