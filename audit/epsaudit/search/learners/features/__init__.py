"""Which features are worth trying on the runs of two datasets.

`survey` finds what varies in an output. From that, `values` and `bits` propose the features of each scope.
"""
