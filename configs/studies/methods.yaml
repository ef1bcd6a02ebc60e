# The comparison behind ordseg's defaults: every method at a short budget, over three seeds.
config:
  data: {learn_rules: false, group_by: given}  # the methods are compared under the order alone
  model:
    average_weights: false  # only the cooled-down end of each run is scored
    dice_weight: 0  # each method starts from cross-entropy alone
  trainer: {max_time: null, max_steps: 200, check_val_every_n_epoch: 1000}
data_sets:
  wbc: {config: ../wbc.yaml}
  axon-sem: {config: [../axon.yaml, {data: {crop: 64, batch_size: 8}}]}
  f3-seismic: {config: ../f3-seismic.yaml}
  camvid: {config: [../camvid.yaml, {data: {size: [96, 128]}}]}
methods:
  CE: {}
  CSNP: {regularizers: [CSNP]}
  CSDT: {regularizers: [CSDT]}
  O2: {regularizers: [O2]}
  critical pixels: {regularizers: [CriticalPixels]}
  CSDT distance: {regularizers: [{class_path: CSDT, init_args: {form: distance}}]}
  soft Dice: {config: {model: {dice_weight: 1}}}
  soft Dice + CSDT: {config: {model: {dice_weight: 1}}, regularizers: [CSDT], only: &chains [wbc, axon-sem, f3-seismic]}
  ordinal: {config: {model: {head: ordinal}}}
  cumulative: {config: {model: {head: cumulative}}}
  unimodal: {config: {model: {head: unimodal}}, only: *chains}
  CSNP grid: {regularizers: [CSNP], weights: [0.1, 1, 10, 100, 1000, 10000], only: [axon-sem, f3-seismic]}
seeds: [0, 1, 2]
