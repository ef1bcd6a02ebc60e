# Ten stacked rock intervals (Baroni et al. 2019). docs/data-sets.md says where to get them.
data:
  root: data/f3-seismic
  classes:
    interval_0: 0
    interval_1: rgb(20, 70, 245)
    interval_2: rgb(40, 90, 235)
    interval_3: rgb(60, 110, 225)
    interval_4: rgb(80, 130, 215)
    interval_5: rgb(100, 150, 205)
    interval_6: rgb(120, 170, 195)
    interval_7: rgb(140, 190, 185)
    interval_8: rgb(160, 210, 175)
    interval_9: rgb(180, 230, 165)
trainer:
  max_time: "00:00:04:00"
  callbacks:
    - class_path: ordseg.callbacks.CSNP
