"""Model risk: how well a model copes with the cases between classes (Melde et al.).

Everything here takes arrays from any framework, and needs no torch.
"""

from typing import TYPE_CHECKING

from doaiq_stats._core.lazy import lazy_names

if TYPE_CHECKING:
    from doaiq_stats.risk.agreement import split_agreement as split_agreement
    from doaiq_stats.risk.comparison import compare_risk as compare_risk
    from doaiq_stats.risk.difficulty import difficulty_vote as difficulty_vote
    from doaiq_stats.risk.difficulty import out_of_fold_vote as out_of_fold_vote
    from doaiq_stats.risk.difficulty import silhouette_split as silhouette_split
    from doaiq_stats.risk.entropy import silhouette_entropy as silhouette_entropy
    from doaiq_stats.risk.entropy import silhouette_histogram as silhouette_histogram
    from doaiq_stats.risk.metrics import risk_metrics as risk_metrics
    from doaiq_stats.risk.mutual import mutual_distances as mutual_distances
    from doaiq_stats.risk.silhouettes import silhouette as silhouette

_NAMES_BY_MODULE = {
    "agreement": ["split_agreement"],
    "comparison": ["compare_risk"],
    "difficulty": ["difficulty_vote", "out_of_fold_vote", "silhouette_split"],
    "entropy": ["silhouette_entropy", "silhouette_histogram"],
    "metrics": ["risk_metrics"],
    "mutual": ["mutual_distances"],
    "silhouettes": ["silhouette"],
}
__getattr__, __dir__, __all__ = lazy_names(__name__, _NAMES_BY_MODULE)
