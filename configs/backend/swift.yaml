# ms-swift's `swift infer`, on its PyTorch engine.
name: swift
