# The paper's recipe, with cross-entropy alone. docs/paper.md lists where the authors' runs differed.
seed_everything: 1
monitor: val/loss
data:
  class_path: ordseg.data.BDDIntersectedDataModule
  init_args:
    root: data/bdd100k
    tree: wroadagents_noabstract
    size: 256
    batch_size: 16
    augment: {rotation: 10, horizontal_flip: true, vertical_flip: false}
    split: {method: paper, folds: 5, fold: 0}
    learn_rules: false
    group_by: given
model:
  arch: paper-unet
  decode: argmax
  dice_weight: 0
optimizer:
  class_path: torch.optim.Adam
  init_args: {lr: 1.0e-4, weight_decay: 1.0e-3}
lr_scheduler:
  class_path: torch.optim.lr_scheduler.ConstantLR
  init_args: {factor: 1.0}
trainer:
  max_epochs: 100
  check_val_every_n_epoch: 1
  callbacks:
    - class_path: lightning.pytorch.callbacks.EarlyStopping
      init_args: {monitor: val/loss, patience: 15}
