"""The robot tasks on MuJoCo: six for a planar walker and four for the Fetch arm."""
