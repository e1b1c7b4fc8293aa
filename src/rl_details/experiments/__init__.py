"""What a study is, the parameters that change it, and questions of your own."""
