# Plain kNN-MT: knn.lambda for every token.
name: fixed
