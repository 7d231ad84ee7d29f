from fstmt.metrics.metric import sentence_statistics


def corpus_score(metric, hypotheses):
    return float(metric.score(sentence_statistics(metric, hypotheses).sum(axis=0)))
