"""Finds which files and programs a run used, so that it can stand for a tree that differs in others."""
