"""N-gram models as machines with failure arcs, and back."""

import numpy as np

from fstmt.core.vocab import END, START
from fstmt.fst.machine import NO_STATE, Fst, MachineArcs
from fstmt.ngram.model import Level, NgramModel, Ngrams


def compile_model(model: NgramModel) -> Fst:
    """The model as a machine: an arc for each n-gram, and a failure arc for each back-off.

    State 0 is the empty context, and the start state is the context START. A context gets a state only if it differs
    from its suffix, by an arc of its own or a back-off cost. An estimated model never has the second without the first.
    """
    arcs = _model_to_arcs(model)
    del model  # unless the caller keeps it, this frees a quarter of the peak memory
    return Fst.from_arcs(arcs)


def _model_to_arcs(model: NgramModel) -> MachineArcs:
    """The machine's arcs, with states numbered order by order."""
    sources, next_states = [], []
    failure_states, failure_costs = [np.array([NO_STATE], np.int32)], [np.zeros(1, np.float32)]
    state_of, states = np.zeros(1, np.int32), 1
    for order, (ngrams, _, backoff) in enumerate(model.levels, 1):
        is_state = backoff != 0
        if order < model.order:
            is_state[model.levels[order].ngrams.context] = True
        new = np.flatnonzero(is_state)
        sources.append(state_of[ngrams.context])
        state_of = state_of[ngrams.suffix]
        failure_states.append(state_of[new])
        failure_costs.append(backoff[new])
        state_of[new] = np.arange(states, states + len(new))
        states += len(new)
        next_states.append(state_of)
    # The unigrams before END are never predicted.
    return MachineArcs(
        source=np.concatenate(sources)[END:],
        label=np.concatenate([level.ngrams.word for level in model.levels])[END:],
        next_state=np.concatenate(next_states)[END:],
        cost=np.concatenate([level.cost for level in model.levels])[END:],
        failure_state=np.concatenate(failure_states),
        failure_cost=np.concatenate(failure_costs),
        start=int(next_states[0][START]),
    )


def decompile_model(fst: Fst) -> NgramModel:
    """The inverse of `compile_model`, except that empty highest orders are lost."""
    arcs = fst.to_arcs()
    last = int(np.searchsorted(arcs.source, 1))
    ngrams = Ngrams.unigrams(END + last)
    cost = np.concatenate([np.full(END, np.inf, np.float32), arcs.cost[:last]])
    next_state = np.concatenate([[0, arcs.start], arcs.next_state[:last]])
    levels, states = [], 1
    while True:
        # States are numbered order by order, so an arc to a state not yet met is that state's own n-gram.
        new = np.flatnonzero(next_state >= states).astype(np.int32)
        backoff = np.zeros(ngrams.size, np.float32)
        backoff[new] = arcs.failure_cost[next_state[new]]
        levels.append(Level(ngrams, cost, backoff))
        if not len(new):
            return NgramModel(levels)
        leaving = slice(*np.searchsorted(arcs.source, [states, states + len(new)]))
        ngrams = ngrams.build_next_order(new[arcs.source[leaving] - states], arcs.label[leaving])
        cost, next_state, states = arcs.cost[leaving], arcs.next_state[leaving], states + len(new)
