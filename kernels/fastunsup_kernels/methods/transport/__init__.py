"""The cheapest assignment of rows to centres that keeps each cluster's size within bounds."""
