"""Sources that total their information over indices: continuous, infinite or several."""
