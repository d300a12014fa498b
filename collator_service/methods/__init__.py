"""The paper's two methods, over what a release lets them see."""
