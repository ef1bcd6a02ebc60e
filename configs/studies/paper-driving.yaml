# The paper's comparison on driving scenes, with Cityscapes as an out-of-distribution test.
data_sets:
  BDDIntersected reduced: {config: ../paper/bdd-intersected-reduced.yaml}
  BDDIntersected noabstract: {config: ../paper/bdd-intersected-noabstract.yaml}
  BDD10K:
    config: ../paper/bdd10k.yaml
    test_sets:
      Cityscapes:
        data:
          class_path: ordseg.data.CityscapesDataModule
          init_args: {root: data/cityscapes, folders: [val], void: paper, split: {test: 1}}
methods:
  CE: {}
  O2: {regularizers: [O2]}
  CSNP: {regularizers: [CSNP]}
  CSDT: {regularizers: [CSDT]}
  O2+CSNP: {regularizers: [O2, CSNP]}
  ordinal: {config: {model: {head: ordinal}}}
  cumulative: {config: {model: {head: cumulative}}}
weights: [0.1, 1, 10, 100, 1000, 10000]
folds: 5
