"""Two models, two arithmetics, or a run and a device's dump, compared tensor by tensor."""
