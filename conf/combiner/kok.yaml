# kNN over kNN: lambda comes from earlier post-edits. Only for stage=online.
name: kok
