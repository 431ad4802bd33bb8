# What a skops file may name, by module, beside the estimators and ufuncs that skops trusts itself.
# The distributions of scipy.stats must stay out: restoring one executes source code from the file.
# A file can call any of these with any arguments. So add nothing that imports, evaluates, unpickles,
# writes files, downloads, or looks up an attribute by name.
builtins: object frozenset
collections: OrderedDict defaultdict
functools: partial
numpy: >-
  dtype around array asarray clip max mean median min nan_to_num nanmean nanmedian ravel round sum
scipy.interpolate._bsplines: BSpline _BSpline
scipy.sparse._csc: csc_array csc_matrix
scipy.sparse._csr: csr_array csr_matrix
tabprobe.base.sklearn_upgrade: LegacyCalibratedFold StoredSpline StoredTree

catboost.core: CatBoost CatBoostClassifier CatBoostRegressor
lightgbm.basic: Booster
lightgbm.sklearn: LGBMClassifier LGBMModel LGBMRegressor
xgboost.callback: EarlyStopping EvaluationMonitor
xgboost.collective: communicator_print
xgboost.core: Booster
xgboost.sklearn: XGBClassifier XGBRegressor XGBRFClassifier XGBRFRegressor

# The parts of fitted estimators.
sklearn._loss._loss: >-
  CyAbsoluteError CyExponentialLoss CyHalfBinomialLoss CyHalfGammaLoss CyHalfMultinomialLoss
  CyHalfPoissonLoss CyHalfSquaredError CyHalfTweedieLoss CyHalfTweedieLossIdentity CyHuberLoss
  CyPinballLoss
sklearn._loss.link: HalfLogitLink IdentityLink Interval LogitLink LogLink MultinomialLogit
sklearn._loss.loss: >-
  AbsoluteError ExponentialLoss HalfBinomialLoss HalfGammaLoss HalfMultinomialLoss HalfPoissonLoss
  HalfSquaredError HalfTweedieLoss HalfTweedieLossIdentity HuberLoss PinballLoss
sklearn.calibration: _CalibratedClassifier _SigmoidCalibration _TemperatureScaling
sklearn.cluster._bisect_k_means: _BisectingTree
sklearn.cluster._kmeans: _kmeans_single_elkan _kmeans_single_lloyd
sklearn.compose._column_transformer: _RemainderColsList make_column_selector
sklearn.ensemble._hist_gradient_boosting.binning: _BinMapper
sklearn.ensemble._hist_gradient_boosting.predictor: TreePredictor
sklearn.feature_selection._mutual_info: mutual_info_classif mutual_info_regression
sklearn.feature_selection._univariate_selection: chi2 f_classif f_regression r_regression
sklearn.gaussian_process._gpc: _BinaryGaussianProcessClassifierLaplace
sklearn.gaussian_process.kernels: >-
  ConstantKernel DotProduct Exponentiation ExpSineSquared Matern Product RationalQuadratic RBF Sum
  WhiteKernel
sklearn.impute._iterative: IterativeImputer _ImputerTriplet
sklearn.metrics._dist_metrics: >-
  BrayCurtisDistance64 CanberraDistance64 ChebyshevDistance64 DiceDistance64 EuclideanDistance64
  HammingDistance64 HaversineDistance64 JaccardDistance64 MahalanobisDistance64 ManhattanDistance64
  MinkowskiDistance64 RogersTanimotoDistance64 RussellRaoDistance64 SEuclideanDistance64
  SokalSneathDistance64 newObj
sklearn.multiclass: _ConstantPredictor
sklearn.neighbors._ball_tree: BallTree newObj
sklearn.neighbors._kd_tree: KDTree newObj
sklearn.neural_network._stochastic_optimizers: AdamOptimizer SGDOptimizer
sklearn.tree._tree: Tree
sklearn.utils._bunch: Bunch
sklearn.utils._metadata_requests: MetadataRequest MethodMetadataRequest
sklearn.utils.validation: check_array

# Searches and threshold wrappers, with their scorers and splitters.
sklearn.metrics._classification: >-
  accuracy_score balanced_accuracy_score brier_score_loss cohen_kappa_score d2_brier_score
  d2_log_loss_score f1_score fbeta_score hamming_loss hinge_loss jaccard_score log_loss
  matthews_corrcoef precision_score recall_score zero_one_loss
sklearn.metrics._ranking: average_precision_score roc_auc_score top_k_accuracy_score
sklearn.metrics._regression: >-
  d2_absolute_error_score d2_pinball_score d2_tweedie_score explained_variance_score max_error
  mean_absolute_error mean_absolute_percentage_error mean_gamma_deviance mean_pinball_loss
  mean_poisson_deviance mean_squared_error mean_squared_log_error mean_tweedie_deviance
  median_absolute_error r2_score root_mean_squared_error root_mean_squared_log_error
sklearn.metrics._scorer: >-
  _CurveScorer _MultimetricScorer _PassthroughScorer _Scorer negative_likelihood_ratio
  positive_likelihood_ratio
sklearn.model_selection._classification_threshold: _CurveScorer
sklearn.model_selection._search_successive_halving: >-
  HalvingGridSearchCV HalvingRandomSearchCV _SubsampleMetaSplitter
sklearn.model_selection._split: >-
  GroupKFold GroupShuffleSplit KFold LeaveOneGroupOut LeaveOneOut LeavePGroupsOut LeavePOut
  PredefinedSplit RepeatedKFold RepeatedStratifiedKFold ShuffleSplit StratifiedGroupKFold
  StratifiedKFold StratifiedShuffleSplit TimeSeriesSplit _CVIterableWrapper
