"""Models made from layers, pictures of arrays, the playground, and exercises that check answers."""
