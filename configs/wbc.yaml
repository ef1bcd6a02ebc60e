# White blood cells (Zheng et al. 2018). docs/data-sets.md says where to get them.
data:
  root: data/wbc
  classes: {background: 0, cytoplasm: 128, nucleus: 255}
trainer:
  max_time: "00:00:04:00"
  callbacks:
    - class_path: ordseg.callbacks.CSNP
