"""Asking roles for claims within their scope, then checking and weighing those claims."""
