"""The functions that `propara_eval` exports."""
