"""What reports call the prediction task's models, parameters and measures."""

from predtask.analysis.terms import Term, Terms

POINTS, SHARE, RATE = "points", "0 to 1", "update / error"
SPEED = "learn more slowly", "learn faster"
FIRST_RATE = Term(
    "starting learning rate", "gain", "where the model's learning rate starts in each pot, before any error acts on it"
)
RATE_CHANGE = "the learning rate at the largest {0}, less that at the smallest"

TERMS = Terms(
    models={
        "rw": "Rescorla-Wagner",
        "ph": "Pearce-Hall",
        "adaptive_ph": "adaptive Pearce-Hall",
        "flexible": "flexible Pearce-Hall",
        "anchored": "anchored Pearce-Hall",
        "capped": "capped Rescorla-Wagner",
        "running_mean": "running mean",
        "bayes": "Bayesian mean tracker",
        "bayes_variance": "Bayesian mean and variance tracker",
        "nassar": "change-point learner",
        "kalman": "Kalman filter",
        "vkf": "volatile Kalman filter",
    },
    ideas={
        "rw": "the learning rate is constant",
        "ph": "the learning rate follows the size of recent errors",
        "adaptive_ph": "the learning rate follows recent errors, and errors count for less at a larger SD",
        "flexible": "errors count according to the SD, and an update may start from one's own last answer",
        "anchored": "the learning rate follows recent errors, and an update may start from one's own last answer",
        "capped": "the learning rate is constant, but one error can count only so much",
        "running_mean": "the belief is the mean of the rewards so far",
        "bayes": "the belief is a Bayesian estimate of a fixed mean",
        "bayes_variance": "both the rewards' mean and their variance are estimated",
        "nassar": "the mean is expected to jump",
        "kalman": "the mean is expected to drift",
        "vkf": "the mean is expected to drift, at a pace that is learnt",
    },
    tables=("verdict", "learning", "updates"),
    measures={
        "verdict.scaling": Term(
            "scaling of errors",
            "exponent",
            "how much less people learn from an error where the cued SD is larger",
            ("adapt less to the cued spread of rewards", "adapt more to the cued spread of rewards"),
        ),
        "learning_rate": Term(
            "learning rate",
            RATE,
            "the share of an error by which the next prediction moves",
            ("update their predictions less", "update their predictions more"),  # which repeating an answer does too
        ),
        "rate_by_sd": Term("change of learning rate with the SD", RATE, RATE_CHANGE.format("SD")),
        "rate_by_drift": Term("change of learning rate with drift", RATE, RATE_CHANGE.format("drift")),
        "rate_by_hazard": Term("change of learning rate with hazard", RATE, RATE_CHANGE.format("hazard")),
        "updates.error": Term("baseline learning", RATE, "the learning that no surprise or doubt accounts for"),
        "updates.changepoint": Term(
            "learning from change points", RATE, "what a probable change point adds to the rate"
        ),
        "updates.uncertainty": Term("learning from uncertainty", RATE, "what doubt about the mean adds to the rate"),
        "updates.oddball": Term("learning from oddballs", RATE, "what a probable oddball adds to the rate"),
        "alpha": FIRST_RATE,
        **dict.fromkeys(
            ("rw.alpha", "capped.alpha"),
            Term("learning rate", RATE, "the share of an error by which the belief moves", SPEED),
        ),
        "gamma": Term("adaptation of the learning rate", SHARE, "how fast the rate follows the size of recent errors"),
        "nu": Term("weight of the SD", SHARE, "how far the model divides errors by the logarithm of the SD"),
        "scaling": Term("exponent of the SD", "exponent", "the power of the log SD by which the model divides errors"),
        "c": Term("weight of surprise", "factor", "how much a large error raises the learning rate"),
        "anchor": Term("anchoring", SHARE, "how far an update starts from the person's own last answer"),
        "cap": Term("cap on errors", POINTS, "the most that one error can count"),
        "hazard": Term("assumed hazard", "per trial", "the chance of a jump that the learner assumes"),
        "uncertainty": Term("first uncertainty", SHARE, "the learner's doubt about the mean at a pot's start"),
        "drift": Term("assumed drift", POINTS, "the SD of the mean's step that the learner assumes"),
        "lambda": Term("learning of volatility", SHARE, "how fast the assumed drift follows recent updates"),
        "sigma": Term("assumed SD of rewards", POINTS, "the spread of rewards that the learner assumes"),
        "sigma0": Term("prior SD", POINTS, "the learner's doubt about the mean at a pot's start"),
        "*.noise": Term(
            "response noise",
            POINTS,
            "the SD of the answers around the model's belief",
            ("answer more precisely", "answer more noisily"),
        ),
        "*.noise_growth": Term("growth of noise with the SD", "exponent", "how much noisier answers are at a large SD"),
        "*.lapse": Term(
            "lapse rate",
            "share of trials",
            "the share of answers that weren't meant",
            ("slip less often", "slip more often"),
        ),
        "*.repeat": Term(
            "repeat rate",
            "share of trials",
            "the share of answers that just repeat the last one",
            ("repeat their answers less often", "repeat their answers more often"),
        ),
        "*.forgetting": Term(
            "forgetting",
            "share",
            "how far a belief slips to the middle while its pot is away",
            ("forget less between blocks", "forget more between blocks"),
        ),
        "checks.step / last error": Term("step over the last error", RATE),
        "checks.|prediction - EV|": Term("distance from the true mean", POINTS),
        "checks.|prediction - last reward|": Term("distance from the last reward", POINTS),
        "checks.share of repeats": Term("repeated answers", "share of trials"),
        "checks.SD": Term("SD of the rewards", POINTS),
    },
)
