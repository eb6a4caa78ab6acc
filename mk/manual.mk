# The man page and the shells' completion, which are generated from the command's own help.
.PHONY: manual test-manual

# Each file has the same path under BUILD as under PREFIX.
MAN_PAGE = share/man/man1/memshim.1
BASH_COMPLETION = share/bash-completion/completions/memshim
ZSH_COMPLETION = share/zsh/site-functions/_memshim
MANUAL = $(MAN_PAGE) $(BASH_COMPLETION) $(ZSH_COMPLETION)

all install: manual
manual: $(addprefix $(BUILD)/,$(MANUAL)) ## Generate the man page, and completion for bash and zsh

# SOURCE_DATE_EPOCH fixes the page's date, for a reproducible build.
MANUAL_DATE = $(shell date -u $(if $(SOURCE_DATE_EPOCH),-d @$(SOURCE_DATE_EPOCH)) +%F)

# The arguments are the file to generate, its awk program and its template.
define GENERATED
$(BUILD)/$1: $(addprefix tools/packaging/manual/,interface.awk $2 $3) $(BUILD)/memshim
	@mkdir -p $$(@D)
	@awk -v memshim=$(BUILD)/memshim -v version=$$(VERSION) -v date=$$(MANUAL_DATE) \
	    $$(addprefix -f ,$$(filter %.awk,$$^)) $$(filter %.in,$$^) >$$@.new && mv $$@.new $$@
endef

$(eval $(call GENERATED,$(MAN_PAGE),man.awk,memshim.1.in))
$(eval $(call GENERATED,$(BASH_COMPLETION),bash.awk,memshim.bash.in))
$(eval $(call GENERATED,$(ZSH_COMPLETION),zsh.awk,memshim.zsh.in))

test-manual: manual ## Render the man page, and complete command lines in bash and zsh
	@scripts/setup.sh manual
	@TEST_BUILD=$(abspath $(BUILD)) $(CACHE)/checks/bin/python -m pytest -q tests/manual
