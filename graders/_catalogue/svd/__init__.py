"""The exercises of 04_svd."""

from graders._catalogue.svd.factors import OV_SVD, UNEMBED_SVD
from graders._catalogue.svd.plane import PLANE_SHARE, PROJECT_RESIDUAL

EXERCISES = (OV_SVD, UNEMBED_SVD, PLANE_SHARE, PROJECT_RESIDUAL)
