# Driving scenes on a tree of classes. Cars really touch buildings, so there is no regularizer.
data:
  class_path: ordseg.data.CamVidDataModule
  init_args:
    root: data/camvid
trainer:
  max_time: "00:00:10:00"
