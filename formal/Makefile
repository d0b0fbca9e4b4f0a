# The Coq proofs and the checker that is extracted from them. All that is built goes under ../build.
BUILD := ../build/formal
BINARY := ../build/rncproof-verified
# COQC runs in $(BUILD).
COQC := coqc -q -noglob -w -ambiguous-paths,-notation-overridden -Q . Rncproof

SOURCES := $(sort $(patsubst ./%,%,$(shell find . -name '*.v')))
DRIVER := json.ml terms.ml models.ml hints.ml certificates.ml theorems.ml main.ml
THEOREMS := $(patsubst %,$(BUILD)/theorems/%.vo,Since Gru Tilted Sliced Counting)

.PHONY: verified all proofs theorems assumptions certificates unsound
.DELETE_ON_ERROR:

verified: $(BINARY)

all: assumptions certificates unsound

proofs: $(SOURCES:%.v=$(BUILD)/%.vo)

theorems: $(THEOREMS)

$(BUILD)/%.vo: %.v
	@mkdir -p $(@D)
	cd $(BUILD) && $(COQC) -o $*.vo ../../formal/$< > $*.log

$(BUILD)/depends.mk: $(SOURCES)
	@mkdir -p $(@D)
	@coqdep -Q . Rncproof $^ > $@.raw
	@sed -E 's#(\./)?([^ ]+\.vo)\b#$(BUILD)/\2#g' $@.raw > $@

include $(BUILD)/depends.mk

# Extract.v writes verified.ml. The extracted code is not ours to tidy, so it compiles without warnings.
$(BINARY): $(BUILD)/Extract.vo $(wildcard driver/*.ml)
	cp driver/*.ml $(BUILD)
	cd $(BUILD) && ocamlfind ocamlopt -package zarith -inline 200 -w -a -c big.ml verified.mli verified.ml
	cd $(BUILD) && ocamlfind ocamlopt -package zarith -linkpkg big.cmx verified.cmx $(DRIVER) -o ../$(@F)

$(BUILD)/theorems/Since.v: ../certificates/paper/since.cert.json
$(BUILD)/theorems/Gru.v: gru.cert.json
$(BUILD)/theorems/Tilted.v: tilted.cert.json
$(BUILD)/theorems/Sliced.v: sliced.cert.json
$(BUILD)/theorems/Counting.v: counting.cert.json

$(THEOREMS:.vo=.v): $(BINARY)
	@mkdir -p $(@D) && rm -f $@
	$(BINARY) $(filter %.json,$^) --as-stated --theorem $@

$(THEOREMS): $(BUILD)/%.vo: $(BUILD)/%.v
	cd $(BUILD) && $(COQC) $*.v

# Each log has what its file's Print Assumptions said. Only the standard library's axioms of the reals may appear.
AXIOMS := ClassicalDedekindReals.sig_forall_dec ClassicalDedekindReals.sig_not_dec Classical_Prop.classic \
	FunctionalExtensionality.functional_extensionality_dep

# The paper's alphabets may be infinite, so its theorems may also use the standard library's axiom of choice.
CHOICE := ClassicalEpsilon.constructive_indefinite_description
MAIN := Checker.v $(wildcard paper/Examples.v)

# $(call only,AXIOMS,FILES) prints any other assumption of the files, and then fails.
only = ! cut -d ' ' -f 1 /dev/null $(2:%.v=$(BUILD)/%.log) | grep -vxF -e '' -e Axioms: -e Closed $(1:%=-e %)

assumptions: proofs theorems
	@! grep -nE '\b(Admitted|admit|Unset)\b|^ *(Axiom|Parameter|Conjecture)' $(SOURCES)
	@for log in $(MAIN:%.v=$(BUILD)/%.log); do grep -q '^Axioms:' $$log || exit 1; done
	@$(call only,$(AXIOMS),$(filter-out paper/%,$(SOURCES)))
	@$(call only,$(AXIOMS) $(CHOICE),$(filter paper/%,$(SOURCES)))
	@echo "Nothing is admitted, and the only axioms are the standard library's."

# Each kept certificate gets the exit code of its verdict, or 3 if it has a circuit.
certificates: $(BINARY)
	@for file in *.cert.json $$(find ../certificates ../tests/data/formats -name '*.cert.json' | sort); do \
	  if grep -q '"circuit":' $$file; then expected=3; elif grep -q '"verdict": *"proved"' $$file; then expected=0; else expected=1; fi; \
	  said=$$($(BINARY) --as-stated $$file); \
	  test $$? = $$expected || { echo "$$file: $$said"; exit 1; }; \
	done
	@echo "Every kept certificate has its verdict."

# $(call unsound,FILE,EDIT): after the edit, one of the file's proofs must fail.
define unsound
	sed '$(2)' $(1).v > $(BUILD)/Unsound.v
	cd $(BUILD) && $(COQC) Unsound.v 2>&1 | grep -q 'Cannot find witness'
endef

# A product without its remainder, and an open leaf one letter too early.
unsound: $(BUILD)/Checker.vo
	$(call unsound,Forms,s/shift 0 (reach a ⊗⁺ reach b)/shift 0 0/)
	$(call unsound,Invariants,s/(n <? k)%N/(n <? k + 1)%N/)
