"""What is drawn: groups, layout, pictures, and the replies that the front end asks for."""
