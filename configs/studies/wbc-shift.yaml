# A small study: train on one laboratory's cells, and also test on another's stain and camera.
data_sets:
  wbc dataset1:
    config:
      - ../wbc.yaml
      - data: {select: {subset: dataset1}, size: 64, learn_rules: false, group_by: given}
        model: {average_weights: false, dice_weight: 0}
        trainer: {max_time: null, max_steps: 150}
    test_sets:
      dataset2:
        data: {select: {subset: dataset2}, split: {test: 1}}
methods:
  CE: {}
  CSNP: {regularizers: [CSNP]}
weights: [1, 100]
folds: 3
