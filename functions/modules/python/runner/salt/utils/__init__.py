from salt import importing

__getattr__ = importing(__name__)
