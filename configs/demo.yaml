# Synthetic nested shapes: nothing to download, and about two minutes on two cores.
data:
  class_path: ordseg.data.ShapesDataModule
model:
  encoder_weights: null
trainer:
  max_epochs: 25
  callbacks:
    - class_path: ordseg.callbacks.CSNP
