"""A frozen, pretrained network whose features the paper's network reads in place of pixels."""
