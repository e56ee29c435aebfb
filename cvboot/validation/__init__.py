"""cv, loocv and lfo: held-out predictions, their losses, and the comparison of models."""
