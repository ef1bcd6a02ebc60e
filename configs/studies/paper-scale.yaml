# The paper's experiment with ever less training data.
data_sets:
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
weights: [0.1, 1, 10, 100, 1000, 10000]
folds: 5
fractions: [1, 0.75, 0.5, 0.25, 0.1, 0.05]
