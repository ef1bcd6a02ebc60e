# An overlay for a node with several GPUs: ordseg train --config YOURS --config configs/gpu.yaml
trainer:
  accelerator: gpu
  devices: -1
  strategy: ddp
  precision: bf16-mixed  # 16-mixed on cards older than Ampere
  sync_batchnorm: true
  benchmark: true
  callbacks+:  # the plus keeps the regularizers of the first config
    - class_path: lightning.pytorch.callbacks.LearningRateMonitor
