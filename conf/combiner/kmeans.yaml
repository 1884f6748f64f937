# kNN-KMeans-MT: the nearer of two clusters of neighbours counts more.
_target_: knnmt_exp.combiners.kmeans.Kmeans
w: 1.25  # divides its distances and multiplies the other's; 1 is plain kNN-MT
