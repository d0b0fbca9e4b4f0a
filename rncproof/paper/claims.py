"""The paper's numbered claims with their Coq theorems and checks, and running those checks."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, fields
from functools import cache, partial

from rncproof.api.compile import NotStarFreeError
from rncproof.api.sources import typed
from rncproof.errors import InputError, UndecidedError
from rncproof.exact import quoted
from rncproof.paper import cascades, examples, machines, one_neuron
from rncproof.paper.instances import Instances
from rncproof.paper.results import (
    CheckFailedError,
    CheckResult,
    ClaimResult,
    Description,
    Method,
    Outcome,
    Status,
)

# A check returns a sentence on what it saw, or raises.
Check = Callable[[Instances], str]
# Telling 3^n + 1 prefixes apart takes about 27^n steps.
MOST_NEURONS = 5


@dataclass(frozen=True, kw_only=True)
class Claim(Description):
    """Its checks, by role. Only an illustration may pass whatever the truth of the claim."""

    claim: Sequence[Check] = ()
    counterexample: Sequence[Check] = ()
    replacement: Sequence[Check] = ()
    illustration: Sequence[Check] = ()

    def roles(self) -> list[tuple[Check, str]]:
        roles = "claim", "counterexample", "replacement", "illustration"
        return [(check, role) for role in roles for check in getattr(self, role)]


_about_automata = partial(
    Claim,
    status=Status.HOLDS,
    method=Method.EXHAUSTIVE,
    reach="The machines have 2 letters. Larger and infinite systems rest on the paper's proof.",
)
_by_definition = partial(
    _about_automata,
    method=Method.ILLUSTRATED,
    reach="It follows at once from the definitions, so no machine could contradict it.",
    illustration=[machines.minimal_states_are_residuals],
)
_about_one_neuron = partial(
    Claim,
    status=Status.HOLDS,
    method=Method.SYMBOLIC,
    reach="Coq proves it. sympy checks only the identities that it rests on.",
)
_about_networks = partial(
    Claim,
    status=Status.HOLDS,
    method=Method.INSTANCES,
    reach="Coq proves it for all networks. The checks try the named ones.",
)
_given_a_margin = partial(
    _about_networks,
    status=Status.MARGIN,
    reach="Coq proves it for all networks with a margin, and refutes it as written.",
    counterexample=[cascades.the_recorder_isolates_each_word, cascades.the_counter_counts],
)
_CLOSED = "Coq proves it when the domain of ψ is closed, and refutes it as written."
_PER_NEURON = "κ needs each neuron's own pivots. The rest is the paper's written proof."

CLAIMS = [
    _about_automata(
        "Proposition 1",
        "Dynamics that represent a system can be given a start and outputs to match it.",
        claim=[machines.representations_give_equivalent_systems],
    ),
    _about_automata(
        "Proposition 2",
        "A continuous system represents any canonical, discrete-output equivalent.",
        status=Status.FAILS,
        reach="Coq refutes it. It holds for a finite canonical system, by a written proof.",
        formal=("proposition_2_fails",),
        replacement=[machines.finite_systems_map_onto_canonical_ones],
    ),
    _about_automata(
        "Proposition 3",
        "An identity of a function fixes every state of its canonical automaton.",
        claim=[machines.identities_fix_every_state],
    ),
    _about_networks(
        "Proposition 4",
        "Under a repeated input, the state of an RNC₊ converges.",
        formal=("propositions_4_and_5",),
        claim=[cascades.orbits_converge],
    ),
    _about_networks(
        "Proposition 5",
        "Each neuron's limit is a fixpoint for the input that the earlier limits give.",
        formal=("propositions_4_and_5",),
        claim=[cascades.orbits_converge],
    ),
    _given_a_margin(
        "Proposition 6",
        "ψ is constant along an orbit of the identity, its limit included.",
        reach=_CLOSED,
        formal=("proposition_6", "homomorphism_without_margin"),
        claim=[cascades.digits_name_limits_and_states],
    ),
    _given_a_margin(
        "Proposition 7",
        "ψ gives the same image to states that are related by ~.",
        reach=_CLOSED,
        formal=("proposition_7", "homomorphism_without_margin"),
        claim=[cascades.digits_name_limits_and_states],
    ),
    _about_one_neuron(
        "Proposition 8",
        "A neuron with 0 ≤ w ≤ 1 has exactly one fixpoint for each constant input.",
        formal=("proposition_8",),
        claim=[one_neuron.small_weights_give_a_rising_curve],
    ),
    _about_one_neuron(
        "Proposition 9",
        "For w > 1, g(x) = x − tanh(wx + v) rises, falls and rises, with slope below 1.",
        status=Status.CORRECTED,
        formal=("proposition_9",),
        claim=[one_neuron.stationary_points],
    ),
    _about_one_neuron(
        "Proposition 10",
        "Changing v slides the graph of g along the diagonal, and that of g′ sideways.",
        formal=("proposition_10",),
        claim=[one_neuron.inputs_translate_the_curve],
    ),
    _about_one_neuron(
        "Proposition 11",
        "For w > 1, g touches zero at just two inputs, v₊ < v₋.",
        formal=("proposition_11",),
        claim=[one_neuron.tangencies],
    ),
    _about_one_neuron(
        "Proposition 12",
        "For w > 1 there are 1 to 3 fixpoints, and the pivots separate them for every v.",
        formal=("proposition_12",),
        claim=[one_neuron.one_fixpoint_in_each_region],
    ),
    _about_networks(
        "Proposition 13",
        "States with the same digits ρ are related by ~.",
        status=Status.CORRECTED,
        reach=_PER_NEURON,
        claim=[cascades.digits_name_limits_and_states],
    ),
    _by_definition(
        "Proposition 14",
        "A state's digits ρ and the letter determine the next digit.",
        status=Status.CORRECTED,
        reach=_PER_NEURON,
        illustration=[cascades.digits_alone_are_no_homomorphism],
    ),
    _by_definition(
        "Proposition 15", "No suffix tells apart two words that lead a system to the same state."
    ),
    _about_automata(
        "Proposition 16",
        "A canonical system has one state for each residual of its function.",
        claim=[machines.minimal_states_are_residuals],
    ),
    _by_definition(
        "Proposition 17", "A connected system has one state for each class of words that end alike."
    ),
    _given_a_margin(
        "Lemma 1",
        "Given an identity, what n neurons represent, n three-state semiautomata do too.",
        reach=_CLOSED,
        formal=("lemma_1", "homomorphism_without_margin"),
        claim=[cascades.cascades_implement_the_functions],
    ),
    _about_networks(
        "Lemma 2",
        "The cascade that Equation (1) defines represents the target semiautomaton.",
        status=Status.FAILS,
        reach="Enclosures and a written argument refute it. Coq proves only its replacement.",
        formal=("lemma_1",),
        counterexample=[cascades.equation_one_loses_a_state],
        replacement=[cascades.cascades_implement_the_functions],
    ),
    _about_networks(
        "Lemma 3",
        "For bounded, monotone, Lipschitz α, x′ = α(wx + u) converges whenever u does.",
        status=Status.FAILS,
        reach="Coq refutes it with a rising α, and proves it for tanh, which the paper uses.",
        formal=("lemma_3_fails", "lemma_3_for_tanh", "lemma_3_replacement"),
        counterexample=[cascades.a_falling_activation_alternates],
    ),
    _given_a_margin(
        "Theorem 1",
        "The regular functions that an RNC₊ can implement are just the aperiodic ones.",
        reach="Coq refutes it under this paper's definitions; we have not examined those of the "
        "paper that it is quoted from. With a margin it has a written proof.",
        formal=("parity_without_margin",),
        claim=[machines.aperiodic_machines_compile],
        counterexample=[cascades.the_recorder_isolates_each_word],
    ),
    _given_a_margin(
        "Theorem 2",
        "Given an identity, n neurons can be replaced by n three-state semiautomata.",
        formal=("theorem_2", "sum_without_margin"),
        claim=[cascades.cascades_implement_the_functions],
    ),
    _given_a_margin(
        "Theorem 3",
        "What an RNC₊ implements is regular, given an identity and a discrete output.",
        formal=("theorem_3", "sum_without_margin"),
        claim=[cascades.cascades_implement_the_functions],
    ),
    _given_a_margin(
        "Theorem 4",
        "Over finite alphabets, such a function is also aperiodic.",
        formal=("theorem_4", "parity_without_margin"),
        claim=[cascades.repeated_words_stop_the_cascade],
    ),
    _given_a_margin(
        "Theorem 5",
        "A language with an identity that an RNC₊ recognises is star-free.",
        reach="As for Theorem 4. That aperiodic regular means star-free is not proved in Coq.",
        formal=("theorem_4", "parity_without_margin"),
        claim=[cascades.repeated_words_stop_the_cascade],
    ),
    _about_automata(
        "Theorem 6",
        "Every function on words has a canonical system.",
        claim=[machines.minimal_states_are_residuals],
    ),
    _given_a_margin(
        "Corollary 1",
        "Given an identity, n neurons do no more than an automaton with 3^n states.",
        formal=("corollary_1", "sum_without_margin"),
        claim=[cascades.the_bound_is_met],
    ),
    _about_networks(
        "Example 1",
        "'Eventually p' has the identity {}, and an RNC₊ recognises it.",
        reach="Complete, in Coq and by a certificate for all words.",
        formal=("tanh_example",),
        claim=[examples.eventually_has_a_network],
    ),
    _given_a_margin(
        "Example 2",
        "The sum of integers has the identity 0, and no RNC₊ implements it.",
        formal=("theorem_3", "sum_without_margin"),
        claim=[examples.sums_need_many_states],
        counterexample=[cascades.the_recorder_isolates_each_word],
    ),
    _given_a_margin(
        "Example 3",
        "An RNC₊ can follow an agent on a finite grid, but not on an infinite one.",
        reach="One finite grid is certified. That the infinite one is not regular is left to the "
        "paper. Coq proves what follows with a margin, and without one.",
        formal=("theorem_3", "recorder_implements_all"),
        claim=[examples.the_finite_grid_has_a_network, examples.far_cells_need_many_states],
        counterexample=[cascades.the_recorder_isolates_each_word],
    ),
    _about_networks(
        "Example 4",
        "'p since q' has the identity {p}, and an RNC₊ recognises it.",
        reach="Complete. The empty trace is rejected, as it must be for {p} to be an identity.",
        claim=[examples.since_has_a_network],
    ),
    _given_a_margin(
        "Example 5",
        "Five arithmetic functions have an identity, and an RNC₊ implements only F3.",
        reach="F3 is certified. With a margin, Theorem 4 rules out the others; that F1 and F2 are "
        "not regular is left to the paper. Without one, only F2 is impossible, by a written proof.",
        formal=("theorem_4", "counter_without_margin", "recorder_implements_all"),
        claim=[examples.sixteen_has_a_network, examples.modulo_seven_cycles],
    ),
]


@typed
def reproduce_paper(
    claims: str | Iterable[str] | None = None,
    *,
    neurons: int = 4,
    progress: Callable[[str], None] | None = None,
) -> list[ClaimResult]:
    """Check the named claims, such as `"Proposition 12"`, or else all of them.

    The examples that are not regular are shown to need more than 3^`neurons` states.
    """
    if type(neurons) is not int or not 1 <= neurons <= MOST_NEURONS:
        raise InputError(f"neurons: expected an integer from 1 to {MOST_NEURONS}, not {neurons!r}")
    names = [claims] if isinstance(claims, str) else claims
    chosen = {claim.name: claim for claim in (CLAIMS if names is None else map(_find, names))}
    if not chosen:
        raise InputError("there is no claim to check")
    instances = Instances(neurons)

    @cache
    def run(check: Check) -> tuple[str, Outcome, str]:
        code = f"{check.__module__.rpartition('.')[2]}.{check.__name__}"
        try:
            return code, "passed", check(instances)
        # The input here is our own data, so a refusal of it contradicts us too.
        except (CheckFailedError, InputError, NotStarFreeError) as error:
            return code, "failed", str(error)
        except UndecidedError as error:
            return code, "undecided", str(error)

    results = []
    for claim in chosen.values():
        if progress is not None:
            progress(f"checking {claim.name}")
        said = {field.name: getattr(claim, field.name) for field in fields(Description)}
        checks = tuple(CheckResult(*run(check), role) for check, role in claim.roles())
        results.append(ClaimResult(**said, checks=checks))
    return results


def _find(text: str) -> Claim:
    """Case, spacing and the end of the word are free: `prop12` will do."""
    match = re.fullmatch(r"\s*([a-z]+)[\s.-]*(\d+)\s*", text.lower())
    last = {}
    for claim in CLAIMS:
        kind, number = claim.name.split()
        if match and kind.lower().startswith(match[1]) and number == match[2]:
            return claim
        last[kind] = number
    known = ", ".join(f"{kind} 1" + (f" to {n}" if n != "1" else "") for kind, n in last.items())
    raise InputError(f"{quoted(text)} is not a claim of the paper, which has {known}")
