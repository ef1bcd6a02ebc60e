#!/bin/bash
# sbatch configs/train.sbatch --config my.yaml --config /opt/ordseg/configs/gpu.yaml --out runs/big
# The image comes from: apptainer build ordseg.sif docker-daemon://ordseg:latest
#SBATCH --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 --cpus-per-task=8
#SBATCH --time=04:00:00 --requeue --open-mode=append
#SBATCH --signal=B:USR1@120

# --requeue covers only preemption and failed nodes. For the time limit, SLURM signals this shell two minutes
# before it, and the shell requeues the job. That has to happen out here, since the image has no scontrol.
trap 'scontrol requeue "$SLURM_JOB_ID"' USR1

# An error on one rank ends the others, which would wait for it.
srun --kill-on-bad-exit=1 \
    apptainer exec --nv --bind "$HOME/.cache/huggingface:/cache/huggingface" --writable-tmpfs ordseg.sif \
    ordseg train --trainer.num_nodes "$SLURM_NNODES" --trainer.devices "$SLURM_NTASKS_PER_NODE" "$@" &

# A trap runs only while the shell waits, and ends that wait. So wait again, for the status of srun itself.
wait $! || wait $!
