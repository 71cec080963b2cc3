"""What reports call the bandit's models and parameters."""

from predtask.analysis.terms import Term, Terms

POINTS, SHARE = "points", "share of choices"

TERMS = Terms(
    models={
        "kalman": "Kalman filter",
        "reduced_kalman": "reduced Kalman filter",
        "bayes_greedy": "Bayesian epsilon-greedy chooser",
        "heuristic": "stay-or-switch rule",
    },
    ideas={
        "kalman": "each arm's pay-off is tracked as it drifts, and better arms are likelier to be chosen",
        "reduced_kalman": "an arm's last reward replaces the belief about it, and better arms are likelier choices",
        "bayes_greedy": "the arm that an ideal learner believes best is chosen, apart from some random choices",
        "heuristic": "a good reward leads to staying with an arm, and a poor one to leaving it",
    },
    measures={
        "beta": Term(
            "inverse temperature",
            "per point",
            "how firmly choices follow the believed pay-offs",
            ("explore more", "explore less"),
        ),
        "zeta": Term(
            "decay of beliefs",
            "per trial",
            "how fast a belief returns to the long-run mean",
            ("keep their beliefs longer", "lose their beliefs sooner"),
        ),
        "theta": Term("long-run mean", POINTS, "the pay-off to which beliefs return"),
        "mu0": Term("first belief", POINTS, "the pay-off that is expected of each arm at the start"),
        "drift": Term("assumed drift", POINTS, "the SD of a pay-off's step that the learner assumes"),
        "epsilon": Term(
            "rate of exploration",
            "share of trials",
            "the share of choices that are made at random",
            ("explore less", "explore more"),
        ),
        "threshold": Term(
            "threshold for staying",
            POINTS,
            "the reward above which staying is likelier",
            ("stay for smaller rewards", "stay only for larger rewards"),
        ),
        **{
            f"bias_{arm}": Term(f"bias for arm {arm}", "log odds", "its pull against arm 1, whatever it pays")
            for arm in (2, 3, 4)
        },
        "heuristic.beta": Term("steepness of staying", "per point", "how firmly staying follows the last reward"),
        "*.lapse": Term(
            "lapse rate",
            "share of trials",
            "the share of choices that seem random",
            ("slip less often", "slip more often"),
        ),
        "checks.share that stay": Term("stays with the arm", SHARE),
        "checks.share to the arm that last paid most": Term("choices of the arm that last paid most", SHARE),
        "choices.best": Term("choices of the arm that last paid most", SHARE),
        "choices.explored": Term("exploratory choices", SHARE),
        "choices.switched": Term("switches to another arm", SHARE),
        "latents.reward": Term("reward", POINTS),
        "latents.prediction_error": Term("prediction error", POINTS, "the reward less what was expected"),
        "latents.learning_rate": Term("learning rate", "", "the share of the error by which the belief moves"),
        "latents.chosen_sd": Term("uncertainty about the chosen arm", POINTS, "the SD of the belief about its pay-off"),
        "latents.mean_sd": Term("overall uncertainty", POINTS, "the SD of the belief, averaged over the arms"),
        "latents.mean_reward": Term("mean believed pay-off", POINTS, "the belief, averaged over the arms"),
        "latents.explored": Term("exploration", "", "1 on a trial whose choice explores, and otherwise 0"),
        **{
            f"latents.{name}_{arm}": Term(f"{words} arm {arm}")
            for name, words in {"mean": "believed pay-off of", "sd": "uncertainty about", "p": "chance of"}.items()
            for arm in (1, 2, 3, 4)
        },
    },
)
