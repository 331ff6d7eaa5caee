Signature: 8a477f597d28d172789f06886806bc55
# Results stored by cachey. Deleting this folder is safe.
