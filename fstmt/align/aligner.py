"""Word alignment: two directional models, trained by EM to agree (Liang, Taskar and Klein 2006)."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Gt, Lt

from fstmt.align.grids import cut_into_shards, links_in, locate, views
from fstmt.align.lexicon import Level, PairCounts, Scores, Side, refine, spelling_scores
from fstmt.align.positions import first_jumps, hmm_posteriors, ibm_posteriors, jump_weights
from fstmt.align.spelling import signatures, stem_ids
from fstmt.align.symmetrise import Symmetrisation, symmetrise
from fstmt.core.parallel import parallel_map
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab

MAX_WORDS = 1000
P = dict(levels=(4, None), strength=(3.0, 3.0), nulls=3.0, null=0.3, warm=3, wpow=0.5, pow=1.0, thr=0.01, bonus=30.0, lo=0.25, tension=2.0, sample=60, prune=0.02, rpow=1.0, wloo=1, wnull=0.1, wthr=0.01)


@dataclass(frozen=True)
class AlignSettings:
    model: Literal["ibm1", "ibm2", "hmm"] = "hmm"
    symmetrisation: Symmetrisation = "grow-diag-final-and"
    iterations: Annotated[int, Ge(1)] = 5
    threshold: Annotated[float, Gt(0), Lt(1)] = 0.3


def align(
    source: Ragged, target: Ragged, source_vocab: Vocab, target_vocab: Vocab, settings: AlignSettings, threads: int | None
) -> Ragged:
    usable = (np.minimum(source.lengths, target.lengths) > 0) & (np.maximum(source.lengths, target.lengths) <= MAX_WORDS)
    shards = cut_into_shards(source.take(usable), target.take(usable))
    vocabs = source_vocab, target_vocab
    bits = [signatures(v.spellings) for v in vocabs]
    stems = [[stem_ids(v.spellings, n) for v in vocabs] for n in P["levels"]]
    freq = [np.bincount(c.values, minlength=len(v)) for c, v in zip((source, target), vocabs)]
    jaccard = np.arange(64)[:, None] / np.maximum(np.arange(64), 4)
    bonus = (1 + P["bonus"] * np.clip((jaccard - P["lo"]) / (0.7 - P["lo"]), 0, 1) ** 2).astype(np.float32)
    levels, own, jumps = [], {}, [first_jumps()] * 2
    total = P["warm"] + settings.iterations
    for iteration in range(total):
        warm = iteration < P["warm"]
        chosen = range(0, len(shards), len(shards) // P["sample"] + 1 if warm else 1)

        def expect(index):
            shard = shards[index]
            base = spelling_scores(shard, *bits, bonus, 0.3)
            scores = Scores(base, base.copy())
            ours = np.zeros(shard.cells, np.float32)
            if index in own:
                cells, weights = own[index]
                ours[cells] = weights
            for level, strength in zip(levels, P["strength"]):
                refine(shard, level, ours, scores, strength, P["nulls"])
            both = views(shard)
            nulls = []
            for view, grid, side in zip(both, scores, (shard.target, shard.source)):
                o = side.owners()
                at = shard.starts[o] + (np.arange(len(o)) - side.offsets[o] + 1) * view.emitted_stride[o]
                grid[at] *= P["wnull"] if warm else P["null"] * (1 / view.given[o]) ** P.get("nlen", 0)
                nulls.append(at)
            if warm or settings.model != "hmm":
                tension = 0.0 if settings.model == "ibm1" else P["tension"]
                f, r = (ibm_posteriors(v, s, tension) for v, s in zip(both, scores))
                counts = None
            else:
                (f, r), counts = zip(*map(hmm_posteriors, both, scores, jumps))
            if iteration == total - 1:
                if "keep" in P:
                    P["keep"].append((shard, f, r))
                return links_in(shard, symmetrise(shard, f, r, settings.symmetrisation, settings.threshold))
            q = f * r
            power = P["wpow"] if warm else P["pow"]
            cells = np.flatnonzero(q > (P["wthr"] if warm else P["thr"]) ** (1 / power))
            weights = q[cells] ** np.float32(power)
            pair, i, j = locate(shard, cells)
            i, j = shard.source.offsets[pair] + i, shard.target.offsets[pair] + j
            if P["wloo"] or not warm:
                margins = np.bincount(j, weights, len(nulls[0])), np.bincount(i, weights, len(nulls[1]))
                own[index] = np.concatenate([cells, *nulls]).astype(np.int32), np.concatenate([weights, *margins], dtype=np.float32)
            return shard, shard.source.values[i], shard.target.values[j], weights, counts

        results = parallel_map(expect, chosen, threads)
        if iteration == total - 1:
            links = Ragged.concatenate(results)
            lengths = np.zeros(source.size, np.int64)
            lengths[usable] = links.lengths
            return Ragged.from_lengths(lengths, links.values)
        tables, jump_counts = [PairCounts() for _ in stems], 0
        seen, linked = [np.zeros(len(v)) for v in vocabs], [np.zeros(len(v)) for v in vocabs]
        for shard, s, t, weights, counts in results:
            for table, (a, b) in zip(tables, stems):
                table.add(a[s].astype(np.int64) << 32 | b[t], weights)
            for k, words in enumerate((s, t)):
                seen[k] += np.bincount(shard[k].values, minlength=len(seen[k]))
                linked[k] += np.bincount(words, weights, len(seen[k]))
            if counts:
                jump_counts = jump_counts + np.array(counts)
        if not warm and settings.model == "hmm" and shards:
            jumps = list(map(jump_weights, jump_counts))
        levels = []
        for table, pair in zip(tables, stems):
            keep = table.counts > P["prune"]
            table.rebuild(keep, 3 * keep.sum())
            sides = []
            for k, stem in enumerate(pair):
                n = (np.bincount(stem, freq[k]) + 1e-3) ** P["rpow"]
                sides.append(Side(stem, *(x.astype(np.float32) for x in (n.sum() / n, np.bincount(stem, seen[k]), np.bincount(stem, linked[k])))))
            levels.append(Level(*sides, table.keys, table.counts))
