"""The E step of each mixture, fused with the sums that its M step needs."""
