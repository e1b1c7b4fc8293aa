"""PPO, A2C, recurrent PPO and Decision Transformer. The only package that imports torch."""
