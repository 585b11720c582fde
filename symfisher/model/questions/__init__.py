"""The methods of `Model`, in groups that each read arguments and hand them to the source."""
