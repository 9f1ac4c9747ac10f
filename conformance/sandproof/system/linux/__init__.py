"""The Linux side of the seam."""
