"""`--localiser aligning`: the form of Xu et al.'s network whose weights ship. docs/paper-card.md describes it."""
