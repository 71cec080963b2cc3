"""The works that the prediction task's Methods can cite."""

from predtask.analysis.report.references import Reference

REFERENCES = (
    Reference(
        "Fuller, W. A.", 1977, "Some properties of a modification of the limited information estimator",
        "Econometrica", "45", "939-953",
    ),
    Reference(
        "Armstrong, T. B. and Kolesár, M.", 2018, "Optimal inference in a class of regression models",
        "Econometrica", "86", "655-683", "10.3982/ECTA14434",
    ),
    Reference(
        "Diederen, K. M. J. and Spencer, T. and Vestergaard, M. D. and Fletcher, P. C. and Schultz, W.", 2016,
        "Adaptive prediction error coding in the human midbrain and striatum facilitates behavioral adaptation and "
        "learning efficiency",
        "Neuron", "90", "1127-1138", "10.1016/j.neuron.2016.04.019",
    ),
    Reference(
        "McGuire, J. T. and Nassar, M. R. and Gold, J. I. and Kable, J. W.", 2014,
        "Functionally dissociable influences on learning rate in a dynamic environment",
        "Neuron", "84", "870-881",
    ),
    Reference(
        "Nassar, M. R. and Bruckner, R. and Frank, M. J.", 2019,
        "Statistical context dictates the relationship between feedback-related EEG signals and learning",
        "eLife", "8", "e46975", "10.7554/eLife.46975",
    ),
    Reference(
        "Nassar, M. R. and Wilson, R. C. and Heasly, B. and Gold, J. I.", 2010,
        "An approximately Bayesian delta-rule model explains the dynamics of belief updating in a changing environment",
        "Journal of Neuroscience", "30", "12366-12378", "10.1523/JNEUROSCI.0822-10.2010",
    ),
    Reference(
        "Pearce, J. M. and Hall, G.", 1980,
        "A model for Pavlovian learning: Variations in the effectiveness of conditioned but not of unconditioned "
        "stimuli",
        "Psychological Review", "87", "532-552", "10.1037/0033-295X.87.6.532",
    ),
    Reference(
        "Piray, P. and Daw, N. D.", 2020, "A simple model for learning in volatile environments",
        "PLOS Computational Biology", "16", "e1007963",
    ),
    Reference(
        "Piray, P. and Daw, N. D.", 2024,
        "Computational processes of simultaneous learning of stochasticity and volatility in humans",
        "Nature Communications", "15", "9073", "10.1038/s41467-024-53459-z",
    ),
    Reference(
        "Rescorla, R. A. and Wagner, A. R.", 1972,
        "A theory of Pavlovian conditioning: Variations in the effectiveness of reinforcement and nonreinforcement",
        "Classical Conditioning II: Current Research and Theory", "", "64-99",
        editors="Black, A. H. and Prokasy, W. F.", publisher="Appleton-Century-Crofts",
    ),
)  # fmt: skip
