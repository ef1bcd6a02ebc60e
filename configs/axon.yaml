# Myelinated axons in electron micrographs. The ten images download on first use.
data:
  class_path: ordseg.data.AxonDataModule
trainer:
  max_time: "00:00:05:00"
  callbacks:
    - class_path: ordseg.callbacks.CSNP
